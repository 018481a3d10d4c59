wipline: 1
workflows:
  - name: Review and merge
    steps:
      - name: Backlog
      - name: Implement
        wip_limit: 2
        is_start: true
        failure_step: Needs attention
        back_pressure_step: Review
        prompt: |
          {{task_prompt}}

          Do this in your working folder, with tests. You need not commit, and must not push: your changes
          are checked, reviewed and merged for you. End with what you changed and what you checked.
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - plugin: check
            settings: {required: false}
          - move_to_next
      - name: Review
        wip_limit: 10
        requires_approval: true
        failure_step: Needs attention
        on_enter:
          - move_to_next
        on_turn_complete:
          - plugin: check
            settings: {required: false}
          - move_to_next
      - name: Merge
        wip_limit: 4
        failure_step: Needs attention
        on_enter:
          - plugin: merge
          - move_to_next
      - name: Done
        completes_task: true
      - name: Needs attention
        on_turn_start:
          - move_to_step: Implement
