name: sample
