"""The library's advice names Python arguments. Here it is put in terms of flags."""

from __future__ import annotations

# Each key is the library's own wording, to the letter. A test holds the two together.
FLAGS = {
    "load with external_data=<its new path>": "pass --data with its new path",
    "pass external_data=<folder> when loading": "pass --data with the folder",
    "external_data must be their": "--data must be their",
    "external_data='keep'": "--keep",
    "external_data=True": "--external-data",
    "save to a path instead of bytes or a stream": "name a file as OUT",
    "load with mmap=False": "pass --no-mmap",
    "save to an open stream": "redirect the output, with - as OUT",
    "name a codec if you mean that": "pass --to if you mean that",
    "a location with that suffix": "a --location with that suffix",
    "'max_file_size' must": "--max-file-size must",
    "with depth= or around=": "with --depth or --around",
    "pass real feeds": "pass real --feeds",
    "pass it in feeds": "pass it in --feeds",
    "pass its shape in dims": "pass its shape, as in --dim x=1,3,224,224",
    "pass dims that do": "pass --dim with sizes that do",
    "reshapes=True": "--reshapes",
    "inline the functions first": "convert with --inline-functions first",
    "load it with type=Tensor": "read it with convert --type Tensor",
    "load_tensors reads its tensors": "in Python, onnxmodel.load_tensors reads them",
    "the outline with restore_weights": "the outline with convert --weights-from",
    "'alignment' must": "--alignment must",
}


def with_flags(message: str) -> str:
    for argument, flag in FLAGS.items():
        message = message.replace(argument, flag)
    return message
