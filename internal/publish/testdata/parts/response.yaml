description: Created
