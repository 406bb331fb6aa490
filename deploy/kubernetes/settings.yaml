apiVersion: v1
kind: ConfigMap
metadata:
  name: normfusion
data:
  NORMFUSION_KAFKA: kafka:9093
  NORMFUSION_KAFKA_CA: /etc/normfusion/tls/ca.crt
  NORMFUSION_PARTITIONS: "8"
  NORMFUSION_LOG_FORMAT: json
# The pods also need two secrets, which do not belong in a repository:
#
#   kubectl create secret generic normfusion \
#     --from-literal=NORMFUSION_KAFKA_USERNAME=... --from-literal=NORMFUSION_KAFKA_PASSWORD=... \
#     --from-literal=NORMFUSION_REDIS='rediss://user:password@redis:6379?ssl_ca_certs=/etc/normfusion/tls/ca.crt'
#   kubectl create secret generic normfusion-tls --from-file=ca.crt
