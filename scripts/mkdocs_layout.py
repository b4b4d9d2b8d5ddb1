"""A MkDocs hook that lays the site out like the checkout, so that the same links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PUBLISHED = "README.md", "CHANGELOG.md", "docs/**/*.*", "examples/*.*"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.docs_dir).parent
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [str(path.relative_to(root)) for pattern in PUBLISHED for path in root.glob(pattern)]
    ours = [File(path, str(root), config.site_dir, config.use_directory_urls) for path in paths]
    return Files(theme + ours)
