"""Postprocessing of the OpenAPI schema."""

import re
from typing import Any

ERROR_SCHEMA = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {
                "code": {"type": "string"},
                "message": {"type": "string", "description": "The cause and the fix, for a person to read."},
                "fields": {
                    "type": "object",
                    "additionalProperties": {"type": "array", "items": {"type": "string"}},
                },
            },
        }
    },
}
ERROR_RESPONSE = {
    "description": "The request was rejected.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}


def postprocess_schema(result: dict[str, Any], generator: Any, **kwargs: Any) -> dict[str, Any]:
    """Allow blank values, and give each operation the error response and a one-sentence summary."""
    schemas = result["components"].setdefault("schemas", {})
    for name, schema in schemas.items():
        _allow_blank_values(schema, generator.registry[name, "schemas"].object)
    schemas["Error"] = ERROR_SCHEMA
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"].setdefault("4XX", ERROR_RESPONSE)
            operation.setdefault("summary", re.split(r"\.(?:\s|$)", operation.get("description", ""))[0])
    return result


def _allow_blank_values(schema: dict[str, Any], serializer: Any) -> None:
    """Add "" to the enum or pattern of a model field with blank=True, which the generator omits."""
    if not (model := getattr(getattr(serializer, "Meta", None), "model", None)):
        return
    blank_fields = {field.name for field in model._meta.fields if field.blank}
    for name, field_schema in schema.get("properties", {}).items():
        if name in serializer.fields and serializer.fields[name].source in blank_fields:
            if "" not in field_schema.get("enum", [""]):
                field_schema["enum"] = [*field_schema["enum"], ""]
            if "pattern" in field_schema:
                field_schema["pattern"] = f"^$|{field_schema['pattern']}"
