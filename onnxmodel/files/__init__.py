"""Loading and saving: paths, streams, mapped files and external data.

Theory of operation
-------------------
A load decodes the graph and passes over the weights. Each becomes a range of a file, and
`external.linking` does the same for tensors in data files. So a loaded model still needs its
files, and `external.data_file` notices when one changes.

A save must therefore spare the files that it reads from, and must leave a whole model at the path
whenever it is stopped. It works in three stages:

1. `external.placement` decides where each tensor goes, before anything is written.
2. The new files are written under temporary names.
3. `writing.atomic` renames them into place, under a lock on the folder. If another save has
   changed what the plan relied on, this one starts again.
"""
