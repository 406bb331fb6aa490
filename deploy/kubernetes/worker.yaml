apiVersion: apps/v1
kind: Deployment
metadata:
  name: normfusion-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: normfusion-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: normfusion-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named normfusion-redis or the like would set NORMFUSION_* variables
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: normfusion
          args: [worker]
          envFrom:
            - configMapRef: {name: normfusion}
            - secretRef: {name: normfusion}
          ports:
            - {name: health, containerPort: 6066}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 4
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/normfusion/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: normfusion-tls}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: normfusion-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: normfusion-worker}
