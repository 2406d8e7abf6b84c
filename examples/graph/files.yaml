# A graph from two files, with no database. Run it in this folder:
#   FALKORDB_ENDPOINT=falkor://localhost headrace graph --config files.yaml
falkordb:
  endpoint: $FALKORDB_ENDPOINT
  graph: rivers

mappings:
  - type: node
    name: rivers
    source: { file: rivers.json }
    labels: [River]
    key: { column: name, property: name }
    properties:
      countries: { column: countries }
    options:
      check: [empty, not_null]

  - type: edge
    name: confluences
    source: { file: confluences.csv }
    relationship: FLOWS_INTO
    from:
      node_mapping: rivers
      match_on: [{ column: tributary, property: name }]
    to:
      node_mapping: rivers
      match_on: [{ column: river, property: name }]
    properties:
      town: { column: town }
