"""The built-in model formats."""

import hepinfer as hi


@hi.hookimpl
def hepinfer_model_formats() -> dict[str, "hi.ModelFormat"]:
    from hepinfer_plugins.formats import histfactory_json

    return {"histfactory-json": histfactory_json.FORMAT}
