"""Transports joined to decoders and the selection, as sources of samples."""
