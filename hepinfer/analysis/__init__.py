"""From an analysis file to templates, a model, results and a report."""
