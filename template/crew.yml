roles: []
