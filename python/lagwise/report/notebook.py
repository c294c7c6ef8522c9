"""What a notebook shows of a fit: the printed summary, as HTML."""

from html import escape

import pandas as pd

from lagwise.report.text import summary_parts
from lagwise.results.posterior import Posterior


def as_html(fit: Posterior) -> str:
    title, *parts = summary_parts(fit)
    heading = f"<p><strong>{escape(str(title)).replace(chr(10), '<br>')}</strong></p>"
    # Jupyter would read the user's dollar signs as mathematics.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return "\n".join([opening, heading, *map(_part, parts), "</div>"])


def _part(part: str | pd.DataFrame) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>" * bool(part)
    return part.to_html(float_format="{:.4g}".format, border=0)
