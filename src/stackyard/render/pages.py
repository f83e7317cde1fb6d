"""The user pages as a static site, and as Markdown for MkDocs or Sphinx."""

from pathlib import Path

from stackyard.manifest import Manifest
from stackyard.pages.content import pages_of
from stackyard.render import render
from stackyard.root import DOCS


def render_pages(manifest: Manifest, root: Path) -> dict[str, str]:
    pages = pages_of(manifest, root)
    site = {"site": manifest.cluster.name, "init": root / "init.sh"}
    files = {
        "index.html": render("pages/index.html", pages=pages, **site),
        "style.css": render("pages/style.css"),
        "site.js": render("pages/site.js"),
        "markdown/index.md": render("pages/index.md", pages=pages, **site),
    }
    for page in pages:
        files[f"{page.stem}.html"] = render("pages/page.html", page=page, **site)
        files[f"markdown/{page.stem}.md"] = render("pages/page.md", page=page, **site)
    return {f"{DOCS}/{name}": text for name, text in files.items()}
