wipline: 1
workflows:
  - name: Issue to pull request
    steps:
      - name: Implement
        wip_limit: 2
        requires_signal: true
        failure_step: Needs attention
        prompt: |
          {{task_prompt}}

          Resolve this issue in your working folder, with tests, and run them. Nobody is there to answer
          questions. Do not push: your changes are committed and pushed for you. Your last message becomes
          the pull request's description, so say in it what you changed and what you checked. If a failing
          check comes back to you, mend it and end with that whole description again.
        on_enter:
          - auto_start_agent
        on_turn_complete:
          - plugin: check
            settings: {required: false}
          - plugin: commit-and-push
          - plugin: github-open-pull-request
          - move_to_next
      - name: In review
        on_turn_start:
          - move_to_step: Implement
      - name: Done
        completes_task: true
      - name: Needs attention
