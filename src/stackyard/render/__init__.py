"""Pure functions from module data to text. No timestamps, so equal data gives equal files."""

from functools import cache
from typing import TYPE_CHECKING, Any

from stackyard.guard import CHECKING_VARIABLE, IGNORE_VARIABLE
from stackyard.render import quoting

if TYPE_CHECKING:
    import jinja2


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stackyard.render"),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        # Shell and Lua both use {# in their own code.
        comment_start_string="{##",
    )
    languages = ("lua", "tcl", "sh", "csh", "markdown", "fenced", "address")
    environment.filters.update({name: getattr(quoting, name) for name in languages})
    environment.globals.update(ignore_variable=IGNORE_VARIABLE, checking_variable=CHECKING_VARIABLE)
    return environment


def render(template: str, /, **values: Any) -> str:
    return _templates().get_template(f"{template}.j2").render(**values)
