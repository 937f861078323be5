"""One module per group of commands. Each defines `app` and imports numerical libraries only inside its commands."""
