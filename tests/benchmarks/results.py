"""A job beside a peer, and how it went."""

import statistics
from typing import NamedTuple


class Job(NamedTuple):
    ours: str  # the names of the two sides
    theirs: str
    title: str
    peer: str
    mean: float | None = None  # the targets, for the mean ratio and for the worst model's
    worst: float | None = None


class Result(NamedTuple):
    job: Job
    times: list  # our seconds and the peer's, for each model

    @property
    def ratios(self):
        return [theirs / ours for ours, theirs in self.times]

    @property
    def mean(self):
        return statistics.geometric_mean(self.ratios)

    @property
    def worst(self):
        return min(self.ratios)

    @property
    def is_missed(self):
        return self.mean < (self.job.mean or 0) or self.worst < (self.job.worst or 0)


def results(jobs, timings):
    """`timings` has, for each model, the seconds of each side."""
    return [Result(job, [(each[job.ours], each[job.theirs]) for each in timings]) for job in jobs]
