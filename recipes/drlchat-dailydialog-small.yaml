# The built-in chat model: a last stage of self-play, with more weight on keeping to the subject.
output_dir: runs/drlchat-dailydialog-small
dataset: dailydialog
model: runs/drlchat-dailydialog-loops
freeze_embeddings: true
float8: true
generation: {temperature: 0.5}

rewards:
  no_echo: 3.5
  no_stutter: 2.0
  coherence: 0.9
  variety: 0.7
  substance: 0.2
lead_in: 4
temperature: 0.5
max_new_tokens: 24
kl_weight: 0.025
likelihood_weight: 0.5

max_steps: 150
per_device_train_batch_size: 5
rollouts: 4
learning_rate: 6.0e-5
warmup_steps: 5
seed: 1
