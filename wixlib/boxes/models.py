from wixlib.boxes.drawings import prefix_errors as located  # noqa: F401  # TRANSITION
