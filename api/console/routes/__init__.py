"""The console's pages. Each route calls a plain function for its data, and renders a template."""
