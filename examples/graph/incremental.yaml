# Customers and their orders, kept in sync with two tables of ClickHouse.
#   headrace graph --config incremental.yaml --daemon
clickhouse:
  url: $CLICKHOUSE_URL # such as http://localhost:8123/
  user: $CLICKHOUSE_USER
  password: $CLICKHOUSE_PASSWORD
  database: $CLICKHOUSE_DATABASE
  query_timeout_ms: 60000

falkordb:
  endpoint: $FALKORDB_ENDPOINT # such as falkor://localhost:6379
  graph: shop
  indexes:
    - { labels: [Customer], property: country }

state:
  backend: file
  file_path: shop.state.json

mappings:
  - type: node
    name: customers
    source: { table: customers }
    mode: incremental
    delta: &changes
      updated_at_column: updated_at
      deleted_flag_column: is_deleted
      deleted_flag_value: 1
    labels: [Customer]
    key: { column: customer_id, property: id }
    properties:
      email: { column: email }
      country: { column: country }

  - type: node
    name: orders
    source: { table: orders }
    mode: incremental
    delta: *changes
    labels: [Order]
    key: { column: order_id, property: id }
    properties:
      total: { column: total }

  - type: edge
    name: placed
    source: { table: orders }
    mode: incremental
    delta: *changes
    relationship: PLACED
    from:
      node_mapping: customers
      match_on: [{ column: customer_id, property: id }]
    to:
      node_mapping: orders
      match_on: [{ column: order_id, property: id }]
    properties: {}
