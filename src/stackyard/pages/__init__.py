"""The user pages: their content as data, and its rendering as HTML and Markdown."""
