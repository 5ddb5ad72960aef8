# Two Lockstock instances on a PostgreSQL that you run, as docs/postgresql.md describes.
# Push the Dockerfile's image, put its name below, and then:
#
#   lockstock keys new ops --role admin >> keys.toml
#   read -rs url && printf %s "$url" > postgres-url    # postgres://lockstock:PASSWORD@postgres/lockstock
#   kubectl create secret generic lockstock --from-file=keys.toml --from-file=postgres-url
#   kubectl apply -f deploy/kubernetes.yaml
#
# After a change to the secret: kubectl rollout restart deployment/lockstock
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lockstock
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 100%, maxUnavailable: 0 }
  selector:
    matchLabels: { app: lockstock }
  template:
    metadata:
      labels: { app: lockstock }
    spec:
      # Otherwise the Service below would add variables whose names start with LOCKSTOCK_.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The preStop sleep, and then up to 5 s for the shutdown.
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: lockstock }
      containers:
        - name: lockstock
          image: registry.example.com/lockstock:latest
          ports:
            - { name: http, containerPort: 5625 }
          env:
            - name: LOCKSTOCK_POSTGRES_URL
              valueFrom:
                secretKeyRef: { name: lockstock, key: postgres-url }
            - { name: LOCKSTOCK_KEYS_FILE, value: /etc/lockstock/keys.toml }
            - { name: LOCKSTOCK_LOG_FORMAT, value: json }
            - { name: LOCKSTOCK_THREADS, value: "1" }
          volumeMounts:
            - { name: keys, mountPath: /etc/lockstock, readOnly: true }
          # The service fits its limits to this memory: about 10,000 waits.
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 512Mi }
          # A restart does not mend a store, so only readiness depends on it.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming for a moment after a pod has left the Service.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: keys
          secret:
            secretName: lockstock
            items:
              - { key: keys.toml, path: keys.toml }
---
apiVersion: v1
kind: Service
metadata:
  name: lockstock
spec:
  selector: { app: lockstock }
  ports:
    - { name: http, port: 5625, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lockstock
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: lockstock }
