wipline: 1
workflows:
  - name: Overnight review
    steps:
      - name: Review
        wip_limit: 2
        requires_signal: true
        failure_step: Needs attention
        prompt: |
          {{task_prompt}}

          Nobody is there to answer questions. Change nothing. Look for faults first: wrong results, lost
          data, security and missing tests. Name the file and line of each. Your last message becomes a
          pending review on the pull request, so make it the whole review.
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - plugin: github-post-review
          - move_to_next
      - name: Reviewed
        completes_task: true
      - name: Needs attention
