# The tasks of the general start. It trains only on those with a permissive licence. Its settings
# were chosen on the validation sources.
data:
  tasks: tasks
  where: {language: English}
  train_where: {permissive: true}
  # Probes of grammar, whole stories, and yes-or-no twins of tasks that are kept.
  leave_out: [senteval, scruples, lj_speech, cosmosqa, limit, hippocorpus, google_wellformed_query,
              "task35[4689]*", "task172[0-5]*", "task160[567]*", task1593*, acid_insurance_part2,
              acid_insurance_part4, "task68[34]*", task1336*, liar_truthfulness]
  same_source:
    - [sbic, hate_speech_offensive]
    - [amazon_polarity, amazon_fine_food_reviews, amazon_us_reviews, multilingual_amazon_reviews,
       cls, generated_reviews_enth]
  validation_sources: [yelp_restaurant_review, crowdflower_airline, semeval2017_task4, sentiment140,
                       isear, emo, liar, yahoo_answers_topics, crowdflower_disaster, opp_115,
                       sms_spam_collection_v.1, ade_corpus_v2, coda_19, annomi, ethos, acid, covid_q]
  test_sources: [imdb, app_reviews, deceptive_opinion_spam_dataset, equity_evaluation_corpus,
                 nlg_bias, miscellaneous, eurlex, indian_food_101, logic_fallacy, poki,
                 crowdflower_political, curiosity_dialogs, bitext_customer_support]
