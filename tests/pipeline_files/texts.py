from srdata import Pipeline
from srdata._pipeline import file
from srdata._pipeline.pipeline import arguments


def from_text(text, name):
    return file.reading.from_text(text, name, Pipeline)


def to_text(pipeline):
    return file.to_text(arguments(pipeline))
