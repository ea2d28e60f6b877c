# Your server with the agent in it, and the hub at https://localhost:9020/. See docs/deploy.md.
#
#   APP_IMAGE=my-server docker compose up --detach
#   docker compose exec hub cat /keys/users.txt
name: fleetprof

x-fleetprof: &fleetprof
  image: ${FLEETPROF_IMAGE:-localhost/fleetprof:0.1.0}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Copies the agent into a volume, and makes the keys and a login. Each `up` renews the certificates.
  setup:
    <<: *fleetprof
    network_mode: none
    volumes: ["agent:/fleetprof", "keys:/keys"]
    entrypoint: [sh, -ec]
    command:
      - |
        # A running server has these files mapped, so they are replaced only by new ones, and never written over.
        if ! diff -rq /opt/fleetprof /fleetprof/dist >/dev/null 2>&1; then
          rm -rf /fleetprof/new
          cp -R /opt/fleetprof /fleetprof/new
          rm -rf /fleetprof/dist
          mv /fleetprof/new /fleetprof/dist
        fi
        cd /keys
        for use in agents https; do
          [ -e $$use/ca-key.pem ] || fleetprof certs $$use >/dev/null
          fleetprof certs $$use --renew --days 365 >/dev/null
        done
        [ -e users.txt ] || echo "operator admin $$(cat https/token)" >users.txt
        # The server's user is not known.
        for file in agent.pem ca.pem; do
          cat agents/$$file >/fleetprof/new.pem
          mv /fleetprof/new.pem /fleetprof/$$file
        done

  app:
    image: ${APP_IMAGE:?name your server's image in APP_IMAGE}
    depends_on:
      setup: {condition: service_completed_successfully}
    volumes:
      # Else the volume could take its mode from this image.
      - {type: volume, source: agent, target: /fleetprof, read_only: true, volume: {nocopy: true}}
    environment:
      LD_PRELOAD: /fleetprof/dist/lib/libfleetprof.so
      FLEETPROF_LISTEN: 0.0.0.0:9012
      FLEETPROF_TLS_CERT: /fleetprof/agent.pem
      FLEETPROF_TLS_CA: /fleetprof/ca.pem

  hub:
    <<: *fleetprof
    depends_on:
      setup: {condition: service_completed_successfully}
    restart: unless-stopped
    stop_grace_period: 2m
    mem_limit: 4g
    ports: ["127.0.0.1:9020:9020"]
    volumes: ["logs:/logs", "cache:/cache", "keys:/keys:ro"]
    tmpfs: [/tmp]
    command:
      - serve
      - dns:app:9012
      - --logdir=/logs
      - --listen=0.0.0.0:9020
      - --tokens=/keys/users.txt
      - --https-cert=/keys/https/agent.pem
      - --https-key=/keys/https/agent.pem
    environment:
      FLEETPROF_CLIENT_TLS_CERT: /keys/agents/client.pem
      FLEETPROF_CLIENT_TLS_CA: /keys/agents/ca.pem
      FLEETPROF_CLIENT_TLS_SERVER_NAME: fleetprof-agent

volumes:
  agent:
  cache:
  keys:
  logs:
