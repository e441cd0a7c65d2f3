#!/usr/bin/env bash
# Prints the plain manifest: the chart with its default values, and a namespace.
set -euo pipefail
cd "$(dirname "$0")/.."

rendered=$("${HELM:-helm}" template yunikorn deploy/chart --namespace yunikorn --kube-version 1.37.0)
cat <<END
# Rendered from deploy/chart by \`make manifest\`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: yunikorn
END
# Helm's releases differ in the blank lines that they keep.
grep -v '^$' <<<"$rendered"
