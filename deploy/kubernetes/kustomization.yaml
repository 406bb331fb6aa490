# Fill in settings.yaml, name your image below, and: kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [settings.yaml, worker.yaml]
images:
  - {name: normfusion, newName: normfusion, newTag: 0.1.0}
