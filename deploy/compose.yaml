# The roles on one machine, with monitoring. Run ./configure.py first: see docs/reference/container.md.
name: mammoqc

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # which rotates

x-settings: &settings
  MAMMOQC_DATABASE_URL: postgresql://mammoqc:${POSTGRES_PASSWORD:?run ./configure.py}@postgres:5432/mammoqc
  MAMMOQC_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./configure.py}@redis:6379/0
  MAMMOQC_PROBE_PORT: "8000"  # as the API's, so that one health check serves every role

x-role: &role
  <<: *confined
  build: {context: .., target: cpu}
  init: true
  read_only: true
  tmpfs: [/tmp]
  env_file: mammoqc.env
  environment: *settings
  volumes:
    - spool:/data
    - ./mounted:/mounted:ro
  networks: [storage, default]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  stop_grace_period: 60s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import httpx
        answer = httpx.get("http://127.0.0.1:8000/readyz", timeout=None, trust_env=False)
        print(answer.text)
        raise SystemExit(answer.status_code != 200)
    interval: 15s
    timeout: 15s  # /readyz takes 8 to name a part that does not answer
    start_period: 10m

services:
  api:
    <<: *role
    command: [api]
    ports: ["${HTTP_ADDRESS:-127.0.0.1}:8000:8000"]

  listener:
    <<: *role
    command: [listener]
    ports: ["${DICOM_ADDRESS:-127.0.0.1}:11112:11112"]

  worker:
    <<: *role
    command: [worker]
    networks: [storage]
    deploy:
      replicas: ${CPU_WORKERS:-1}

  gpu-worker:
    <<: *role
    profiles: [gpu]
    build: {context: .., target: gpu}
    command: [worker]
    networks: [storage]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    <<: *confined
    image: postgres:17.11-bookworm
    user: postgres
    shm_size: 256mb
    environment:
      POSTGRES_USER: mammoqc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./configure.py}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [storage]
    stop_grace_period: 60s
    healthcheck:
      # Over TCP: while it sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mammoqc]
      interval: 5s
      start_period: 2m

  redis:
    <<: *confined
    image: redis:7.2.17-alpine
    user: redis
    read_only: true
    # It holds nothing that is worth saving.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run ./configure.py}"]
    networks: [storage]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.3
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
    # It runs as nobody, and some releases of Compose would let only root read this.
    secrets: [{source: metrics_token, mode: 0444}]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./configure.py}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run ./configure.py}
      # Grafana would otherwise call home, and could publish snapshots there.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports: ["${GRAFANA_ADDRESS:-127.0.0.1}:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

  # A PACS to try things on: it forwards what you upload, and takes the results back.
  orthanc:
    profiles: [orthanc]
    image: orthancteam/orthanc:26.8.2
    restart: unless-stopped
    logging: {driver: local}
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?run ./configure.py}
    ports: ["127.0.0.1:8042:8042"]
    volumes:
      - ./orthanc/orthanc.json:/etc/orthanc/orthanc.json:ro
      - ./orthanc/forward.lua:/etc/orthanc/forward.lua:ro
      - orthanc:/var/lib/orthanc/db

networks:
  storage: {internal: true}  # no way out, so a worker can send nothing anywhere

secrets:
  metrics_token: {environment: METRICS_TOKEN}

volumes:
  spool:
  postgres:
  prometheus:
  grafana:
  orthanc:
