# Three members on one machine. docs/operations.md says how to make their certificates.
name: rollcall

x-member: &member
  image: rollcall:0.1.0
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, rollcall, cluster, status]
    interval: 10s
    timeout: 5s

x-settings: &settings
  ROLLCALL_CLUSTER: 1=one:7182,2=two:7182,3=three:7182
  ROLLCALL_TLS_CA: /etc/rollcall/ca.pem
  ROLLCALL_TLS_CERT: /etc/rollcall/member.pem
  ROLLCALL_TLS_KEY: /etc/rollcall/member.key
  # For commands that are run inside a container.
  ROLLCALL_SERVERS: localhost

services:
  one:
    <<: *member
    hostname: one
    environment: {<<: *settings, ROLLCALL_ID: "1"}
    volumes: ["one:/var/lib/rollcall", "./certs/one:/etc/rollcall:ro"]
    ports: ["127.0.0.1:7201:7181/udp", "127.0.0.1:2181:2181", "127.0.0.1:7211:7180"]
  two:
    <<: *member
    hostname: two
    environment: {<<: *settings, ROLLCALL_ID: "2"}
    volumes: ["two:/var/lib/rollcall", "./certs/two:/etc/rollcall:ro"]
    ports: ["127.0.0.1:7202:7181/udp", "127.0.0.1:2182:2181", "127.0.0.1:7212:7180"]
  three:
    <<: *member
    hostname: three
    environment: {<<: *settings, ROLLCALL_ID: "3"}
    volumes: ["three:/var/lib/rollcall", "./certs/three:/etc/rollcall:ro"]
    ports: ["127.0.0.1:7203:7181/udp", "127.0.0.1:2183:2181", "127.0.0.1:7213:7180"]

volumes:
  one:
  two:
  three:
