"""Results as Markdown tables and as a chart."""

import html
import math


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def seconds(value):
    return (
        f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms" if value >= 1e-4 else "<0.1 ms"
    )


def ratio(value):
    return f"{value:.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def _target(result):
    mean, worst = result.job.mean, result.job.worst
    wanted = [str(mean)] * bool(mean) + [f"worst {worst}"] * bool(worst)
    return ", ".join(wanted)


def misses(results):
    """For whoever runs the benchmark. The manual compares with peers, not with our own aims."""
    return [
        f"missed: {x.job.title}, beside {x.job.peer}: {ratio(x.mean)}, worst {ratio(x.worst)}; "
        f"the target is {_target(x)}"
        for x in results
        if x.is_missed
    ]


def _peer_row(result):
    if len(result.times) > 1:
        worst, detail = ratio(result.worst), ", ".join(map(ratio, result.ratios))
    else:
        worst, detail = "", " against ".join(map(seconds, result.times[0]))
    mean = f"**{ratio(result.mean)}**"
    return [result.job.title, result.job.peer, mean, worst, detail]


def peer_table(results):
    ordered = sorted(results, key=lambda result: not _target(result))
    head = ["Job", "Peer", "Times faster", "Worst", "Each model, or the times"]
    return table(head, map(_peer_row, ordered))


def heap_table(found):
    rows = [[name, *(f"{size:.0f} MiB" for size in sizes)] for name, sizes in found.items()]
    return table(["Heap", "onnxmodel", "onnx"], rows)


def growth_table(found):
    def cell(small, large):
        return "<0.1 ms" if large < 1e-4 else f"{seconds(large)} ({large / small:.1f}x)"

    operations = next(iter(found.values()))
    rows = [[f"`{name}`", *(cell(*times[name]) for times in found.values())] for name in operations]
    return table(["Time at the larger size (growth)", *found], rows)


def chart(results):
    """Bars on a logarithmic axis, from the line where we and the peer are as fast."""
    ordered = sorted(results, key=lambda result: -result.mean)
    middle, step, bottom = 680, 22, 22 * len(results) + 36

    def x(value):
        return middle + 110 * math.log10(value)

    parts = [f'<rect width="940" height="{bottom + 28}" fill="white"/>']
    parts.append(
        f'<text x="{middle}" y="18" text-anchor="middle">Times faster than the peer</text>'
    )
    for tick in (0.1, 1, 10, 100):
        parts.append(
            f'<path d="M{x(tick):.0f} 28V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>'
        )
        parts.append(
            f'<text x="{x(tick):.0f}" y="{bottom + 16}" text-anchor="middle">{tick}</text>'
        )
    for index, result in enumerate(ordered):
        y, (left, right) = 34 + index * step, sorted((middle, x(result.mean)))
        colour = "#2a6fb0" if result.mean >= 1 else "#c8641e"
        label = html.escape(f"{result.job.title}, beside {result.job.peer}")
        parts.append(f'<text x="470" y="{y + 12}" text-anchor="end">{label}</text>')
        parts.append(
            f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="15" fill="{colour}"/>'
        )
        parts.append(f'<text x="{right + 5:.0f}" y="{y + 12}">{ratio(result.mean)}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 {bottom + 28}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
