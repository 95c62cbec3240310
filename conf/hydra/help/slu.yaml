app_name: slu_lightning
header: Trains and scores spoken language understanding models. To use a saved one, see `slu --help`.
footer: Add `--cfg job` to a command to see its settings. `--hydra-help` lists Hydra's own flags.
template: |
  ${hydra.help.header}

    python -m slu_lightning +experiment=joint_adv lambda=0.01              the bundled sample
    python -m slu_lightning +experiment=joint_adv data.path=my_domains     your own data
    python -m slu_lightning -m +experiment=joint_adv data=paper lambda=0,0.01,0.1,1.0 seed=0,1,2

  == Groups (group=choice) ==
  $APP_CONFIG_GROUPS
  == Settings (key=value) ==
  $CONFIG
  ${hydra.help.footer}
