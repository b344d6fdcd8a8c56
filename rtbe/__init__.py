"""Keep a trained SVM answering when features go missing."""
