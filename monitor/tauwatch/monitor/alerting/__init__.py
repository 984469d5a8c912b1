"""From events and silences to stored alerts and notifications."""
