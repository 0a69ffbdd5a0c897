#!/usr/bin/env bash
# A real control plane makes pods of deploy/kubernetes.yaml, and this script plays the kubelet.
# shellcheck source=tests/deploy/containers.sh
source "$ROOT/tests/deploy/containers.sh"

export KUBECONFIG=$WORK/kubeconfig KUBECACHEDIR=$WORK/kubecache
# What Kubernetes gives other pods in the namespace.
links=(ROLLCALL_PORT=udp://192.0.2.200:7181 ROLLCALL_SERVICE_HOST=192.0.2.200 ROLLCALL_SERVICE_PORT=7181)

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl ecparam -genkey -name prime256v1 -noout -out accounts.key
  etcd --data-dir etcd >"$LOGS/etcd.log" 2>&1 &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 192.0.2.254 \
    --cert-dir apiserver --token-auth-file tokens.csv --service-cluster-ip-range 198.51.100.0/24 \
    --service-account-issuer https://localhost --service-account-key-file accounts.key \
    --service-account-signing-key-file accounts.key >"$LOGS/apiserver.log" 2>&1 &
  {
    kubectl config set-cluster test --server https://127.0.0.1:6443 --certificate-authority apiserver/apiserver.crt
    kubectl config set-credentials test --token "$token"
    kubectl config set-context test --cluster test --user test --namespace rollcall
    kubectl config use-context test
  } >/dev/null
  eventually '^ok$' kubectl get --raw /readyz
  kube-controller-manager --kubeconfig "$KUBECONFIG" --controllers statefulset,serviceaccount,disruption \
    --leader-elect=false --secure-port 0 >"$LOGS/controller.log" 2>&1 &
}

# pod NAME FILTER: `expand` replaces $(VARIABLE) as the kubelet does, with those that come earlier.
pod() {
  jq -r '
    def expand($variables): gsub("\\$\\((?<name>\\w+)\\)"; $variables[.name] // error("no variable \(.name)"));
    .metadata.labels as $labels | .spec as $spec | .spec.containers[0] as $container
    | (reduce $container.env[] as $entry ({}; . as $earlier | .[$entry.name] =
        if $entry.value then $entry.value | expand($earlier)
        else $labels[$entry.valueFrom.fieldRef.fieldPath | ltrimstr("metadata.labels[")[1:-2]] end)) as $variables
    | '"$2" "$1.json"
}

# shellcheck disable=SC2016 # These are jq's variables.
start_pod() {
  local name=$1 secret directory file
  eventually "^pod/$name$" kubectl get pods --output name
  kubectl get pod "$name" --output json >"$name.json"
  says "^$user$" pod "$name" '$spec.securityContext | "\(.runAsUser):\(.fsGroup)"'
  says "^$volume$" pod "$name" '($spec.volumes[] | select(.persistentVolumeClaim).name) as $claim
    | $container.volumeMounts[] | select(.name == $claim).mountPath'
  add_container "$name" "$(pod "$name" '"\($spec.hostname).\($spec.subdomain).\(.metadata.namespace).svc.cluster.local"')"
  pod "$name" '$variables | to_entries[] | "\(.key)=\(.value)"' >>"$name.env"
  printf '%s\n' "${links[@]}" >>"$name.env"

  secret=$(pod "$name" '$spec.volumes[] | select(.secret) | tojson')
  directory=$(pod "$name" "\$container.volumeMounts[] | select(.name == $secret.name).mountPath")
  kubectl get secret "$(jq -r .secret.secretName <<<"$secret")" --output json >secret.json
  for file in $(jq -r '.data | keys[]' secret.json); do
    jq -j ".data[\"$file\"] | @base64d" secret.json | on "$name" install -D -g "${user#*:}" \
      -m "$(printf %o "$(jq .secret.defaultMode <<<"$secret")")" /dev/stdin "$directory/$file"
  done
  run_pod "$name"
}

# shellcheck disable=SC2016
run_pod() {
  local arguments
  mapfile -t arguments < <(pod "$1" '$container.args[] | expand($variables)')
  start "$1" "${arguments[@]}"
}

# probe NAME KIND: prints the status.
probe() {
  curl -sS --output /dev/null --write-out '%{http_code}' "http://$1:$(pod "$1" "\$container.$2Probe.httpGet as \$get
    | \"\\(\$container.ports[] | select(.name == \$get.port).containerPort)\\(\$get.path)\"")"
}

# shellcheck disable=SC2016
check_services() {
  local ports
  kubectl get services --output json >services.json
  # Each port of each Service leads to a port of the same protocol, on a pod that it selects.
  ports=$(jq -r --slurpfile pods rollcall-1.json '$pods[0] as $pod | .items[].spec
    | if (.selector | inside($pod.metadata.labels)) then .ports[] else error("it selects no pod") end | . as $port
    | $pod.spec.containers[0].ports | map(select(.name == $port.targetPort and .protocol == $port.protocol))[0]
    // error("no pod has the port \($port.name)")
    | "\(.containerPort)/\(.protocol | ascii_downcase)"' services.json)
  mapfile -t ports <<<"$ports"
  listens rollcall-1 "${ports[@]}"
  says '^None true$' kubectl get service "$(pod rollcall-1 '$spec.subdomain')" \
    --output 'jsonpath={.spec.clusterIP} {.spec.publishNotReadyAddresses}'
  eventually '^3$' kubectl get poddisruptionbudget rollcall --output 'jsonpath={.status.expectedPods}'
}

add() {
  eventually 'waiting to be added' tail -n 1 "$LOGS/rollcall-$1.log"
  says '^503$' probe "rollcall-$1" readiness
  inside rollcall-1 rollcall cluster add "$1" "rollcall-$1.members.rollcall.svc.cluster.local:7182" >>"$LOGS/operator.log"
  eventually '4 of 4 serving' inside rollcall-1 rollcall cluster status
  says '^200$' probe "rollcall-$1" readiness
}

start_control_plane
run_documented 'cert ca'
run_documented 'kubectl apply'

# No pod is ever ready here, so only a parallel start makes more than one.
start_pod rollcall-1
eventually '^200$' probe rollcall-1 startup
says '^200$' probe rollcall-1 liveness
says '^503$' probe rollcall-1 readiness
start_pod rollcall-2
start_pod rollcall-3
for name in rollcall-{1,2,3}; do
  eventually '3 of 3 serving' inside "$name" rollcall cluster status
  says '^200$' probe "$name" readiness
done
check_services

echo '192.0.2.2 rollcall.rollcall.svc' >>hosts
says /written env "${links[@]}" rollcall --servers rollcall.rollcall.svc --tls-ca rollcall-certs/ca.pem \
  --tls-cert rollcall-certs/shop.pem --tls-key rollcall-certs/shop.key create /written

kubectl scale statefulset rollcall --replicas 4 >/dev/null
start_pod rollcall-4
add 4

# A founder loses its disk.
inside rollcall-1 rollcall cluster remove 3 >>"$LOGS/operator.log"
eventually '^rollcall: |^error' cat "$LOGS/rollcall-3.log"
on rollcall-3 find "$volume" -mindepth 1 -delete
run_pod rollcall-3
add 3
says written inside rollcall-3 rollcall ls /
jq -se 'any(.message | test("^member . leads"))' "$LOGS/rollcall-1.log" >/dev/null
