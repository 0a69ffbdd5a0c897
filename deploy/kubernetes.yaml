# Three members, for Kubernetes 1.31 or later. docs/operations.md says how to make the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: rollcall
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Gives each member its name.
apiVersion: v1
kind: Service
metadata:
  name: members
  namespace: rollcall
spec:
  clusterIP: None
  # No member is ready until they have found each other.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rollcall
  ports:
    - {name: members, port: 7182, targetPort: members, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall
  namespace: rollcall
spec:
  selector:
    app.kubernetes.io/name: rollcall
  ports:
    - {name: native, port: 7181, targetPort: native, protocol: UDP}
    - {name: zookeeper, port: 2181, targetPort: zookeeper, protocol: TCP}
    - {name: https, port: 7180, targetPort: https, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcall
  namespace: rollcall
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rollcall
  namespace: rollcall
spec:
  replicas: 3
  ordinals:
    start: 1
  serviceName: members
  # Founding needs all the members at once.
  podManagementPolicy: Parallel
  # A member is ready once it has a tree. This lets it catch up before the next one is stopped.
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollcall
    spec:
      automountServiceAccountToken: false
      # They would add variables such as ROLLCALL_PORT, which look like settings and are not.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: rollcall
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollcall
      containers:
        - name: rollcall
          image: rollcall:0.1.0
          args:
            - serve
            - --id=$(ORDINAL)
            # The founders, and then this member, so that a later pod waits to be added.
            - --cluster=1=rollcall-1.$(DOMAIN):7182,2=rollcall-2.$(DOMAIN):7182,3=rollcall-3.$(DOMAIN):7182,$(ORDINAL)=rollcall-$(ORDINAL).$(DOMAIN):7182
            - --log-format=json
          env:
            - name: ORDINAL
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            # In full, a pod's own name is in its /etc/hosts. DNS may still have its predecessor's address.
            - {name: DOMAIN, value: members.rollcall.svc.cluster.local}
            - {name: ROLLCALL_TLS_CA, value: /etc/rollcall/ca.crt}
            - {name: ROLLCALL_TLS_CERT, value: /etc/rollcall/tls.crt}
            - {name: ROLLCALL_TLS_KEY, value: /etc/rollcall/tls.key}
            # For commands that are run inside the pod.
            - {name: ROLLCALL_SERVERS, value: "rollcall-$(ORDINAL).$(DOMAIN)"}
          ports:
            - {name: native, containerPort: 7181, protocol: UDP}
            - {name: members, containerPort: 7182, protocol: UDP}
            - {name: zookeeper, containerPort: 2181, protocol: TCP}
            - {name: https, containerPort: 7180, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: https}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: https}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https}
            periodSeconds: 2
            timeoutSeconds: 2
          # No CPU limit: a throttled leader misses its heartbeats.
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/rollcall}
            - {name: tls, mountPath: /etc/rollcall, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: rollcall-tls
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
