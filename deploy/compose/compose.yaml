# In this folder:
#   (umask 077; echo "TAUWATCH_PASSWORD=$(openssl rand -hex 16)" > .env)
#   docker compose --profile demo up --build
# docs/monitoring.md has the addresses.
name: tauwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # which rotates its files

services:
  tauwatch:
    <<: *service
    build: ../..
    depends_on: [mosquitto]
    environment:
      TAUWATCH_PASSWORD: &password ${TAUWATCH_PASSWORD:?choose a password and put it in .env}
    ports: ["127.0.0.1:9873:9873"]
    stop_grace_period: 1m
    volumes:
      - ./tauwatch.toml:/etc/tauwatch/tauwatch.toml:ro
      - tauwatch:/var/lib/tauwatch
      # - /srv/data:/data:ro

  # Warm after 2 minutes, mixed from minute 4, changed at minute 8, and silent after 3 hours.
  instrument:
    profiles: [demo]
    build: ../..
    depends_on: [tauwatch]
    restart: on-failure
    command: >-
      simulate --mqtt mqtt://mosquitto:1883/demo/analyser --rate 100 --samples 1080000
      --mix-at 24000 --change-at 48000

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [tauwatch-password]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/tauwatch.rules.yml:/etc/prometheus/tauwatch.rules.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.3.0
    environment:
      GF_SECURITY_ADMIN_USER: tauwatch
      GF_SECURITY_ADMIN_PASSWORD: *password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/tauwatch/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      PROMETHEUS_URL: http://prometheus:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/dashboards:/etc/grafana/tauwatch:ro
      - grafana:/var/lib/grafana

secrets:
  tauwatch-password:
    environment: TAUWATCH_PASSWORD

volumes:
  tauwatch:
  mosquitto:
  prometheus:
  grafana:
