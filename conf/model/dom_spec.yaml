recipe: slu_lightning.runs.recipes.domain_specific
adversarial: false
