name: packager verify-load
description: Checks that an application's native code loads on the systems where it will run.
inputs:
  targets:
    description: Jars, folders or images, one to a line. The default is that of packager.toml.
    default: ""
  systems:
    description: Where it will run, one to a line. The default is that of packager.toml.
    default: ""
  config:
    description: The file with the table [verify]. The default is ./packager.toml.
    default: ""
  real-load:
    description: If true, the libraries are also loaded for real, which runs their code.
    default: "false"
  reports:
    description: The folder for report.html, .json, .md, .sarif and .xml.
    default: packager-reports
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install packager
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$PYTHON" -m pip install --quiet "$GITHUB_ACTION_PATH/../.."'
    - name: Set up the sandbox
      # The settings of a runner of your own are left alone.
      if: inputs.real-load == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update --quiet=2
        sudo apt-get install --yes --quiet=2 bubblewrap
        sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
    - name: Check the native code
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        TARGETS: ${{ inputs.targets }}
        SYSTEMS: ${{ inputs.systems }}
        CONFIG: ${{ inputs.config }}
        REAL_LOAD: ${{ inputs.real-load }}
        REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/verify.sh"
