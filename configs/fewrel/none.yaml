# FewRel 2.0's "none of the above": fewrel/best, with queries from relations outside each episode.
# 8 of the 64 training relations are held out, and give the level for "none". The steps are fewer
# so that it embeds no more texts than fewrel/best. The settings are not tuned.
extends: fewrel/best
steps: 900
data: {name: fewrel}
episodes: {none_rate: 0.3}
validation: {every: 450, episodes: 200}
test: {none_rate: 0.5}
