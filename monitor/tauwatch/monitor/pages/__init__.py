"""What the status page and the report show. The web adapter draws it."""
