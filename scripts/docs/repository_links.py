"""A MkDocs hook for links that leave docs/, such as ../../NOTICE.

The pages are also read in a clone, so they link to the repository's files by their true paths.
This copies those files into the site, under repository/, and points the links at the copies.
A link to a file that does not exist stays broken, so that the strict build fails.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    unread = [Path(str(file.abs_src_path)) for file in files.documentation_pages()]
    while unread:
        page = unread.pop()
        for link in _RELATIVE_LINK.findall(page.read_text()):
            target = (page.parent / link).resolve()
            uri = _place_in_site(target)
            if target.is_file() and uri not in files.src_uris:
                files.append(File.generated(config, uri, abs_src_path=str(target)))
                if target.suffix == ".md":
                    unread.append(target)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def relink(link: re.Match[str]) -> str:
        target = (Path(str(page.file.abs_src_path)).parent / link[0]).resolve()
        return os.path.relpath(_place_in_site(target), Path(page.file.src_uri).parent)

    return _RELATIVE_LINK.sub(relink, markdown)


def _place_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    return f"repository/{os.path.relpath(path, ROOT)}"
