apiVersion: reconciler/v1
kind: Approval
metadata:
  name: storefront
spec:
  waves:
    prod:
      eu-1: a5161f26c128924539387c81e1284703
      us-1: 9ffa0636e66f404d97ef58fd49df8526
