# Three replicas of `tickflake serve`. docs/deployment.md says how to make the image and the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickflake
spec:
  replicas: 3
  selector:
    matchLabels: {app: tickflake}
  template:
    metadata:
      labels: {app: tickflake}
    spec:
      serviceAccountName: tickflake
      # The pause below, then up to 20 s to finish requests and release the node.
      terminationGracePeriodSeconds: 30
      containers:
        - name: tickflake
          image: tickflake:0.3.0
          command: [tickflake, serve, --listen, "0.0.0.0:7471"]
          env:
            - {name: TICKFLAKE_STORE_URL, value: "kubernetes://"}
            - name: TICKFLAKE_TOKEN
              valueFrom:
                secretKeyRef: {name: tickflake, key: token}
          ports:
            - {name: http, containerPort: 7471}
          # A new pool's first claim waits a second longer than the ttl, which is 15 s by default.
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 45
          # There is no liveness probe: a restart cannot cure an outage of the store.
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 2
          lifecycle:
            # Time for the Service to stop sending requests here. It needs Kubernetes 1.30.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: tickflake
spec:
  selector: {app: tickflake}
  ports:
    - {name: http, port: 7471, targetPort: http}
