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
          data, security and missing tests. Your last message becomes a pending review on the pull request,
          so make it the whole review: a short summary, and then a list with one item for each finding.
          Begin each item with its place, such as `src/app.py:42`, and it becomes a comment on that line.
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - plugin: github-post-review
          - move_to_next
      - name: Reviewed
        completes_task: true
      - name: Needs attention
