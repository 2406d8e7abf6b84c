# One table of events, to which rows are only added, gives the users, the pages, and an edge for each view.
#   headrace graph --config event_table.yaml
clickhouse:
  url: $CLICKHOUSE_URL
  user: $CLICKHOUSE_USER
  password: $CLICKHOUSE_PASSWORD
  database: $CLICKHOUSE_DATABASE

falkordb:
  endpoint: $FALKORDB_ENDPOINT
  graph: visits

state:
  backend: file
  file_path: visits.state.json

mappings:
  # A user has many events, and the newest gives the properties.
  - type: node
    name: users
    source: { table: events }
    mode: incremental
    delta: { updated_at_column: happened_at }
    labels: [User]
    key: { column: user_id, property: id }
    properties:
      last_page: { column: page }

  - type: node
    name: pages
    source: { table: events, where: "kind = 'view'" }
    mode: incremental
    delta: { updated_at_column: happened_at }
    labels: [Page]
    key: { column: page, property: path }
    properties: {}

  # With a key, two views of one page by one user are two edges.
  - type: edge
    name: views
    source: { table: events, where: "kind = 'view'" }
    mode: incremental
    delta: { updated_at_column: happened_at }
    relationship: VIEWED
    key: { column: event_id, property: id }
    from:
      node_mapping: users
      match_on: [{ column: user_id, property: id }]
    to:
      node_mapping: pages
      match_on: [{ column: page, property: path }]
    properties:
      at: { column: happened_at }
    options:
      lookback: 5m # an event may arrive this much later than a newer one
