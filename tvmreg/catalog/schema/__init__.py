"""From declarations to JSON Schema, and from schema errors to findings."""
