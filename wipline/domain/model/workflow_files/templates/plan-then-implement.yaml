wipline: 1
workflows:
  - name: Plan, then implement
    steps:
      - name: Backlog
      - name: Plan
        wip_limit: 2
        is_start: true
        requires_approval: true
        on_enter:
          - enable_plan_mode
          - auto_start_agent
        on_turn_complete:
          - move_to_next
      - name: Implement
        wip_limit: 2
        prompt: 'Carry out your plan for this task: {{task_prompt}}'
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - move_to_next
      - name: Review
      - name: Done
        completes_task: true
