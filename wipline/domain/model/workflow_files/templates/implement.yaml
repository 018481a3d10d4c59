wipline: 1
workflows:
  - name: Implement
    steps:
      - name: Backlog
      - name: Implement
        wip_limit: 2
        is_start: true
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - move_to_next
      - name: Review
      - name: Done
        completes_task: true
