"""Prometheus metrics, built at scrape time from the daemon's latest view."""

from tauwatch.adapters.metrics.exposition import Exposition, Part
from tauwatch.adapters.metrics.feeds import check_labels
from tauwatch.adapters.metrics.view import AlertsView, EndpointView, FeedView, SourceView, View

__all__ = [
    "AlertsView",
    "EndpointView",
    "Exposition",
    "FeedView",
    "Part",
    "SourceView",
    "View",
    "check_labels",
]
