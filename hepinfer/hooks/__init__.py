"""The plugin host: hook specifications and the registry."""
