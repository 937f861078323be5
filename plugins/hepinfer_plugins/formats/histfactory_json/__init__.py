"""HistFactory JSON workspaces, with the likelihood that pyhf gives them."""

import hepinfer as hi
from hepinfer_plugins.formats.histfactory_json.reader import read

FORMAT = hi.ModelFormat(lambda source: source.has_keys("channels", "measurements", "observations"), read)
