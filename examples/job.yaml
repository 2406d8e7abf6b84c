# yaml-language-server: $schema=../docs/job.schema.json
#
#   SHOP_URL=postgres://me@db/shop WAREHOUSE_URL=clickhouse://loader@ch/analytics WAREHOUSE_PASSWORD=... \
#       headrace run job.yaml --param REGION=eu
version: 1

connections:
  shop: ${SHOP_URL}
  warehouse:
    url: ${WAREHOUSE_URL}
    password: ${WAREHOUSE_PASSWORD}

defaults:
  source: shop
  target: warehouse
  mode: replace
  check: [total]

tables:
  - customers

  - table: orders
    where: region = '${REGION}'
    columns: [id, customer_id, amount: total]
    mode: upsert
    key: [id]

  - into: revenue
    query: |
      SELECT region, sum(amount) AS amount
      FROM orders
      GROUP BY region
    type: {amount: "Decimal(18, 2)"}
    check: null
