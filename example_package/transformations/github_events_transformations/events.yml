# An Arrow step: one row for each new event, with columns computed in expr.
from: new.events
columns:
  id: id
  type: type
  created_at: created_at
  actor: actor__login
  repo: repo__name
  repo_owner: 'repo__name == nil ? nil : split(repo__name, "/")[0]'
  is_bot: (actor__login ?? "") endsWith "[bot]"
