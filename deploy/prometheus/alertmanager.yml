# An example. Put your own receiver in place of the webhook.
route:
  receiver: keepers
  # One message for all the feeds of a source that have the same trouble.
  group_by: [alertname, instance, source]
  # Keep both well under tauwatch's hold_seconds (900), or one-off alerts are missed.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h

receivers:
  - name: keepers
    webhook_configs:
      - url: http://127.0.0.1:8080/alerts

inhibit_rules:
  # Nothing is known of a daemon that is down, so its alerts must not be told as resolved.
  - source_matchers: ['alertname="TauwatchDown"']
    target_matchers: ['alertname=~"Tauwatch.+"', 'alertname!="TauwatchDown"']
    equal: [instance]
  - source_matchers: ['alertname="TauwatchSourceDown"']
    target_matchers: ['alertname=~"TauwatchSourceSilent|TauwatchSourceEmpty|TauwatchFeedStale"']
    equal: [instance, source]
