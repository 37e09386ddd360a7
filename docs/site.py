"""MkDocs hooks: the pages link to files of the repository outside docs/, so the site gets those too."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for pattern in ("*.md", "LICENSE", "examples/*.py", "srdata/recipes/files/*.yaml"):
        for path in ROOT.glob(pattern):
            name = path.relative_to(ROOT).as_posix().replace("README", "index")
            files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../", "](").replace("](docs/", "](")
